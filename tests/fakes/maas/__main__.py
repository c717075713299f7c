from ..process import serve
from .fake import FakeMAAS

serve(FakeMAAS)
