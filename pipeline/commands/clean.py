"""`clean` deletes the shards and the checkpoints that finished stages no longer need."""

from contextlib import ExitStack

from aerograsp.pipeline.core.display import size_text
from aerograsp.pipeline.core.errors import require
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.stages.spare_files import find_spare_files
from aerograsp.pipeline.storage.places import NIGHTLY, storage_to_read


def clean(settings: Settings, env_configs: EnvConfigs) -> None:
    storage = storage_to_read(settings)
    nightly = storage.within(NIGHTLY)
    nights = sorted({name.partition("/")[0] for name in nightly.names("") if "/" in name})
    require(
        bool(nights or storage.names("stages")),
        f"there are no stages in {storage.location()}; choose another home= or storage=",
    )
    with ExitStack() as stack:
        if not settings.dry_run:
            for area in [storage, nightly] if nights else [storage]:
                stack.enter_context(area.locked())
        found = {area: find_spare_files(area) for area in (storage, *map(nightly.within, nights))}
        if not settings.dry_run:
            for area, spare in found.items():
                for key in spare.shards | spare.checkpoints:
                    area.discard(key)
    shards = [size for spare in found.values() for size in spare.shards.values()]
    checkpoints = [size for spare in found.values() for size in spare.checkpoints.values()]
    print(
        f"{'Would free' if settings.dry_run else 'Freed'} {size_text(sum(shards + checkpoints))}"
        f" in {storage.location()}: {len(shards)} shards ({size_text(sum(shards))})"
        f" and {len(checkpoints)} spare checkpoints ({size_text(sum(checkpoints))})"
    )
    if kept := sum(size for spare in found.values() for size in spare.needed_shards.values()):
        print(f"Kept {size_text(kept)} of shards that an unfinished student may need")
        for area, spare in found.items():
            for folder in spare.unfinished:
                print(f"  {area.location(folder)} is unfinished; delete it if you will not go on with it")
