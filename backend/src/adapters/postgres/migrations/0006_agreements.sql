-- WIREBAY_PROJECT_TYPE and WIREBAY_SECRET_TYPE, as the first operation or the last import had them.
ALTER TABLE wirebay_owner ADD project_type text, ADD secret_type text;

-- `pins` is the `plugins` of wirebay.lock, as JSON.
CREATE TABLE wirebay_plugin_pins (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    pins   text NOT NULL
);
