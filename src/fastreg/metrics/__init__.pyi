from ._confusion import ConfusionMatrix as ConfusionMatrix
from ._confusion import confusion_matrix as confusion_matrix
from ._probabilities import RocCurve as RocCurve
from ._probabilities import log_loss as log_loss
from ._probabilities import roc_auc_score as roc_auc_score
from ._probabilities import roc_curve as roc_curve
from ._regression import r2_score as r2_score
from ._regression import rmse as rmse
