import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import films

ROOT = Path(__file__).parents[1]
SERVE = """
import httpx
from covid_models.storage import store
from covid_app.launch import running
with running() as (url, _):
    routes = ("", "theme.css", "cxr/examples/0")
    print(store.SHIPPED, *(httpx.get(url + route).status_code for route in routes))
"""


def test_the_installed_wheel_predicts_and_serves(tmp_path, model):
    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    skip = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=skip)
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    run(*pip, "--target", "site", source)
    shutil.rmtree(source)
    assert not (tmp_path / "site" / "train").exists()
    assert len(list(tmp_path.glob("site/covid_models/runtime/shipped_templates/*.zip"))) == 5
    assert "--start-from" in run("site/bin/covid-cxr", "train", "fit", "--help")
    line = json.loads(run("site/bin/covid-cxr", "predict", films.CHEST, "--json"))
    assert line["models"]["dam-net"] == model.predict(films.CHEST).to_dict()
    weights = tmp_path / "site" / "covid_models" / "weights"
    assert run(sys.executable, "-c", SERVE).strip() == f"{weights} 200 200 200"
