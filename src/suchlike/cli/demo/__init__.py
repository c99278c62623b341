"""`suchlike demo`, and the synthetic app store that it writes."""
