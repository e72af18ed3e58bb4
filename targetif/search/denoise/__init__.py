"""Denoising: estimating each customer's expected gain from the noisy ones. docs/method.md says why.

`signals` splits the unbiased gains into parts with different noise, and `readings` puts each on one scale.
`terms` holds the shapes that an effect may have, `steps` searches for those that are sentences, and `prior`
gives their odds. `expectation` joins these, `averaging` weighs every plausible sum of terms, and `outliers`
gives back what was cut off.
"""
