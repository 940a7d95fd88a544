-- Events are ordered by time, seq and id. For rows of earlier formats, seq is read from the original when asked for.
ALTER TABLE stored_events ADD COLUMN IF NOT EXISTS
    seq Int64 DEFAULT if(form IN ('span', 'log'), 0, JSONExtractInt(original, 'seq')) CODEC(ZSTD(1)) AFTER time;
