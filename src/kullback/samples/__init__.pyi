from .entropies import entropy as entropy
from .information import mutual_information as mutual_information
from .power_divergence import (
    Significance as Significance,
    goodness_of_fit as goodness_of_fit,
    independence_test as independence_test,
)
from .two_sample import two_sample_test as two_sample_test
