from ..process import serve
from .fake import FakeAzure

serve(FakeAzure)
