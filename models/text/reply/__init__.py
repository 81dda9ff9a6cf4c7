"""From a reply to the sentences that its reader sees."""
