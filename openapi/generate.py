"""Write openapi.json from the application. `make openapi` runs this."""

import json
from pathlib import Path

from voisin_service.app import create_app

if __name__ == "__main__":
    text = json.dumps(create_app().openapi(), indent=2, ensure_ascii=False)
    Path(__file__).with_name("openapi.json").write_text(f"{text}\n", encoding="utf-8")
