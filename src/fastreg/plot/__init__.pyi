from ._classes import confusion as confusion
from ._classes import regions as regions
from ._classes import roc as roc
from ._curves import curve as curve
from ._curves import outliers as outliers
from ._penalties import cross_validation as cross_validation
from ._penalties import path as path
from ._residuals import residuals as residuals
