"""A config can hold a file's content, which must reach the workers but stay out of written configs."""

import hashlib
from typing import Generic, Self, TypeVar

Content = TypeVar("Content")


class FileContent(str, Generic[Content]):
    """The string is the SHA-256 of the file's bytes, and `content` is the payload. Pickling keeps both."""

    content: Content

    @classmethod
    def of(cls, data: bytes, content: Content) -> Self:
        digest: Self = cls(hashlib.sha256(data).hexdigest())
        digest.content = content
        return digest
