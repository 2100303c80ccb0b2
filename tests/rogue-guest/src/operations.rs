// `make contract` writes this file from guest/contract/src/calls. Do not edit it.

macro_rules! operations {
    () => {
        fn delete_where(&self, settings: Settings, scratch: Option<Store>, pool: Option<Pool>) -> Answer<String> {
            self.with(scratch, pool).report(settings)
        }

        fn update(&self, settings: Settings, scratch: Option<Store>, pool: Option<Pool>) -> Answer<String> {
            self.with(scratch, pool).report(settings)
        }

        fn positions(&self, settings: Settings) -> Answer<String> {
            self.report(settings)
        }

        fn advance(&self, settings: Settings) -> Answer<String> {
            self.report(settings)
        }

        fn log(&self, settings: Settings) -> Answer<String> {
            self.report(settings)
        }

        fn files(&self, settings: Settings) -> Answer<String> {
            self.report(settings)
        }

        fn verify(&self, settings: Settings) -> Answer<String> {
            self.report(settings)
        }

        fn compact(&self, settings: Settings, scratch: Option<Store>, pool: Option<Pool>) -> Answer<String> {
            self.with(scratch, pool).report(settings)
        }

        fn rescale(&self, settings: Settings, scratch: Option<Store>, pool: Option<Pool>) -> Answer<String> {
            self.with(scratch, pool).report(settings)
        }

        fn repair(&self, settings: Settings, scratch: Option<Store>, pool: Option<Pool>) -> Answer<String> {
            self.with(scratch, pool).report(settings)
        }

        fn clean(&self, settings: Settings) -> Answer<String> {
            self.report(settings)
        }

        fn health(&self, settings: Settings) -> Answer<String> {
            self.report(settings)
        }

        fn needs(&self, settings: Settings) -> Answer<String> {
            self.report(settings)
        }

        fn maintain(&self, settings: Settings, scratch: Option<Store>, pool: Option<Pool>) -> Answer<String> {
            self.with(scratch, pool).report(settings)
        }

        fn expire(&self, settings: Settings) -> Answer<String> {
            self.report(settings)
        }

        fn rollback(&self, settings: Settings) -> Answer<String> {
            self.report(settings)
        }

        fn create_tag(&self, name: String, settings: Settings) -> Answer<String> {
            drop(name);
            self.report(settings)
        }

        fn delete_tag(&self, name: String, settings: Settings) -> Answer<String> {
            drop(name);
            self.report(settings)
        }

        fn tags(&self, settings: Settings) -> Answer<String> {
            self.report(settings)
        }

        fn create_branch(&self, name: String, settings: Settings) -> Answer<String> {
            drop(name);
            self.report(settings)
        }

        fn delete_branch(&self, name: String, settings: Settings) -> Answer<String> {
            drop(name);
            self.report(settings)
        }

        fn branches(&self, settings: Settings) -> Answer<String> {
            self.report(settings)
        }

        fn fast_forward(&self, name: String, settings: Settings) -> Answer<String> {
            drop(name);
            self.report(settings)
        }

        fn consumers(&self, settings: Settings) -> Answer<String> {
            self.report(settings)
        }

        fn delete_consumer(&self, name: String, settings: Settings) -> Answer<String> {
            drop(name);
            self.report(settings)
        }

        fn erase(&self, settings: Settings, scratch: Option<Store>, pool: Option<Pool>) -> Answer<String> {
            self.with(scratch, pool).report(settings)
        }
    };
}

pub(crate) use operations;
