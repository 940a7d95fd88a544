-- A span that is not kept, such as an HTTP request's, may be the only one to say whose its trace is.
ALTER TABLE stored_traces ADD COLUMN IF NOT EXISTS user String DEFAULT '' CODEC(ZSTD(1));
