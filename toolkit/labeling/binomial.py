"""An exact confidence bound on a share."""


def clopper_pearson_upper(count: int, size: int, risk: float) -> float:
    """The largest share at which ``count`` or fewer of ``size`` draws has the chance ``risk``."""
    from scipy import special

    return 1.0 if count == size else float(special.betaincinv(count + 1, size - count, 1 - risk))
