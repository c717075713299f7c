from ..process import serve
from .fake import FakeEC2

serve(FakeEC2)
