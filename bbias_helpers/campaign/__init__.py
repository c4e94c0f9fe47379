"""Labelling campaigns, kept in a folder of plain files.

`campaign` ties together the `settings`, the `folder`, the `rounds`' arithmetic, the `outgoing` files and the
`incoming` results.
"""

from .campaign import Campaign
