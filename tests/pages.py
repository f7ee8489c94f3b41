"""What a report's file holds, without a browser."""

import base64
import gzip
import json

from lxml import html


def resources(path):
    embedded = json.loads(html.parse(path).getroot().get_element_by_id("resources").text)
    return {name: json.loads(gzip.decompress(base64.b64decode(packed))) for name, packed in embedded.items()}


def contents(path):
    """All of them as one text."""
    return json.dumps(resources(path), ensure_ascii=False)
