"""A file's content inside a config, where it must travel to workers but not be written out."""

import hashlib
from typing import Generic, Self, TypeVar

Content = TypeVar("Content")


class FileContent(str, Generic[Content]):
    """As text it is the SHA-256 of the bytes that the content was made from. Pickling keeps both."""

    content: Content

    @classmethod
    def of(cls, data: bytes, content: Content) -> Self:
        sealed: Self = cls(hashlib.sha256(data).hexdigest())
        sealed.content = content
        return sealed
