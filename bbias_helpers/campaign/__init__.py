"""Labelling campaigns, kept in a folder of plain files.

`campaign` ties together the `settings`, the `folder`, the `pool` of items, the `state` of the labels, the
`rounds`' arithmetic, the `outgoing` files, the `incoming` results and `label_studio`. `checking` draws the
check sample, from which `truth` and `quality` judge the classifier. `desk` hands pages to people in the
notebook, and `seats` keeps where each of them stands.
"""

from .campaign import Campaign
from .desk import Desk
from .quality import Quality
