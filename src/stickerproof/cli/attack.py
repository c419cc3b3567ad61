"""`stickerproof attack`."""

import stickerproof as sp
from stickerproof.cli.output import say
from stickerproof.cli.shared import Data, Folder, Model, ModelOptions, ThreatOptions, keywords
from stickerproof.settings.attack import AttackSettings


def attack(
    model: Model,
    data: Data,
    /,
    *,
    output: Folder,
    settings: AttackSettings = AttackSettings(),
    threat: ThreatOptions = ThreatOptions(),
    loading: ModelOptions = ModelOptions(),
) -> None:
    """Find stickers that fool a model; write layouts, masks, photos and a mask bank.

    Example: stickerproof attack model.onnx photos/ --source stop --target speedLimit45 -o out
    """
    from stickerproof.attacks.methods import find_method
    from stickerproof.report.text import in_full

    chosen = threat.over(find_method(settings.method).threat)
    result = sp.attack(loading.load(model), data, output, **keywords(settings, threat=chosen))
    say(f"{'Digital' if result.digital else 'Simulated'}: {result.threat}.")
    for pair in result.pairs:
        if not pair.succeeded:
            rate = pair.t_asr if pair.target else pair.u_asr
            outcome = in_full(rate) if rate.total else "no test photo to try it on"
            say(f"failed: {pair.source} to {pair.target or 'any'}: {outcome}")
    say(
        f"{sum(pair.succeeded for pair in result.pairs)} of {len(result.pairs)} attacks succeeded.",
        f"Read as the target (T-ASR): {in_full(result.t_asr)}",
        f"Read wrongly (U-ASR):       {in_full(result.u_asr)}",
        f"Layouts: {output / 'layouts.json'}",
    )
