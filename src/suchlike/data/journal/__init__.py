"""The journal of a live site: its visitors' events, and the lists that they were shown."""

from suchlike.data.journal.databases import open_journal as open_journal
from suchlike.data.journal.store import RETENTION_DAYS as RETENTION_DAYS
from suchlike.data.journal.store import Entry as Entry
from suchlike.data.journal.store import Journal as Journal
from suchlike.data.journal.store import now as now
