"""How good predictions are. Each function takes the truth first."""

from fastreg._lazy import export

__all__, __getattr__, __dir__ = export(
    __name__,
    {
        "_confusion": ["ConfusionMatrix", "confusion_matrix"],
        "_probabilities": ["RocCurve", "log_loss", "roc_auc_score", "roc_curve"],
        "_regression": ["r2_score", "rmse"],
    },
)
