-- A prompted language model's spans for a queued post, beside the tagger's. `suggested_by` names the model,
-- and is empty where none has answered. They are never copied to labelled_posts unless a person saves them.
ALTER TABLE queued_posts
    ADD COLUMN IF NOT EXISTS suggested_by LowCardinality(String),
    ADD COLUMN IF NOT EXISTS suggested_starts Array(UInt32),
    ADD COLUMN IF NOT EXISTS suggested_ends Array(UInt32);
