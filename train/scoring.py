"""Run a model over a cache of chests, in one process or shared among several."""

from tqdm import tqdm

from covid_eval.cases import Case
from covid_eval.scoring import Scored, pointing
from covid_models.model import Model
from covid_models.prediction import Explanation

from .data.cache import ChestCache, mask_over
from .engine import distributed


def score(model: Model, chests: ChestCache) -> list[Scored]:
    records = [
        Scored(case, None, error.status, str(error)) for case, error in chests.failures.items()
    ]
    own = tqdm(distributed.shard(chests.cases), model.title, unit="film", delay=3, mininterval=5)
    read = [scored(case, model.explain(chests[case])) for case in own]
    return records + distributed.all_gather(read)


def scored(case: Case, seen: Explanation) -> Scored:
    if case.lesions is None or case.label not in seen.probabilities:
        return Scored(case, seen.prediction())
    lesions = mask_over(seen.chest, case.lesions) > 127
    return Scored(case, seen.prediction(), pointing=pointing(seen, case.label, lesions))
