// `make contract` writes this file from guest/contract/src/calls. Do not edit it.

macro_rules! operations {
    () => {
        fn delete_where(&self, settings: Settings, scratch: Option<Store>, pool: Option<Pool>) -> Result<String> {
            report(ops::delete_where(self, settings.into(), scratch.map(imported::owned), pool.map(shared)))
        }

        fn update(&self, settings: Settings, scratch: Option<Store>, pool: Option<Pool>) -> Result<String> {
            report(ops::update(self, settings.into(), scratch.map(imported::owned), pool.map(shared)))
        }

        fn positions(&self, settings: Settings) -> Result<String> {
            report(ops::positions(self, settings.into()))
        }

        fn advance(&self, settings: Settings) -> Result<String> {
            report(ops::advance(self, settings.into()))
        }

        fn log(&self, settings: Settings) -> Result<String> {
            report(ops::log(self, settings.into()))
        }

        fn files(&self, settings: Settings) -> Result<String> {
            report(ops::files(self, settings.into()))
        }

        fn verify(&self, settings: Settings) -> Result<String> {
            report(ops::verify(self, settings.into()))
        }

        fn compact(&self, settings: Settings, scratch: Option<Store>, pool: Option<Pool>) -> Result<String> {
            report(ops::compact(self, settings.into(), scratch.map(imported::owned), pool.map(shared)))
        }

        fn rescale(&self, settings: Settings, scratch: Option<Store>, pool: Option<Pool>) -> Result<String> {
            report(ops::rescale(self, settings.into(), scratch.map(imported::owned), pool.map(shared)))
        }

        fn repair(&self, settings: Settings, scratch: Option<Store>, pool: Option<Pool>) -> Result<String> {
            report(ops::repair(self, settings.into(), scratch.map(imported::owned), pool.map(shared)))
        }

        fn clean(&self, settings: Settings) -> Result<String> {
            report(ops::clean(self, settings.into()))
        }

        fn health(&self, settings: Settings) -> Result<String> {
            report(ops::health(self, settings.into()))
        }

        fn needs(&self, settings: Settings) -> Result<String> {
            report(ops::needs(self, settings.into()))
        }

        fn maintain(&self, settings: Settings, scratch: Option<Store>, pool: Option<Pool>) -> Result<String> {
            report(ops::maintain(self, settings.into(), scratch.map(imported::owned), pool.map(shared)))
        }

        fn expire(&self, settings: Settings) -> Result<String> {
            report(ops::expire(self, settings.into()))
        }

        fn rollback(&self, settings: Settings) -> Result<String> {
            report(ops::rollback(self, settings.into()))
        }

        fn create_tag(&self, name: String, settings: Settings) -> Result<String> {
            report(ops::create_tag(self, &name, settings.into()))
        }

        fn delete_tag(&self, name: String, settings: Settings) -> Result<String> {
            report(ops::delete_tag(self, &name, settings.into()))
        }

        fn tags(&self, settings: Settings) -> Result<String> {
            report(ops::tags(self, settings.into()))
        }

        fn create_branch(&self, name: String, settings: Settings) -> Result<String> {
            report(ops::create_branch(self, &name, settings.into()))
        }

        fn delete_branch(&self, name: String, settings: Settings) -> Result<String> {
            report(ops::delete_branch(self, &name, settings.into()))
        }

        fn branches(&self, settings: Settings) -> Result<String> {
            report(ops::branches(self, settings.into()))
        }

        fn fast_forward(&self, name: String, settings: Settings) -> Result<String> {
            report(ops::fast_forward(self, &name, settings.into()))
        }

        fn consumers(&self, settings: Settings) -> Result<String> {
            report(ops::consumers(self, settings.into()))
        }

        fn delete_consumer(&self, name: String, settings: Settings) -> Result<String> {
            report(ops::delete_consumer(self, &name, settings.into()))
        }

        fn erase(&self, settings: Settings, scratch: Option<Store>, pool: Option<Pool>) -> Result<String> {
            report(ops::erase(self, settings.into(), scratch.map(imported::owned), pool.map(shared)))
        }
    };
}

pub(crate) use operations;
