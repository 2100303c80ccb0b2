//! Asks the component about change events, which needs no table.

use std::fmt;
use std::sync::Arc;

use crate::contract::Survey;
use crate::sandbox::{Call, Instance, Sandbox};
use crate::storage::ScratchStore;
use crate::{Options, Report, Result, Settings};

/// Says which tables change events are about, and which columns would hold them.
///
/// ```no_run
/// use lakelet::{Columns, Options, Settings, Surveyor, Table};
///
/// # fn make(events: &[u8]) -> lakelet::Result<()> {
/// let format = Settings::new().with("format", "debezium-json");
/// let survey = Surveyor::new(&Options::new())?.survey(events, &format)?;
/// let (columns, key) = (Columns::Sql(survey.tables[0].sql.clone()), Settings::new().with("primary-key", "id"));
/// let mut writer = Table::create("warehouse/shop.db/orders", columns, &key, &Options::new())?.writer(&format)?;
/// writer.write_json_lines(events)?;
/// writer.commit()?;
/// # Ok(())
/// # }
/// ```
pub struct Surveyor {
    sandbox: Arc<Sandbox>,
    instance: Instance,
}

impl Surveyor {
    /// Starts an instance of the component, which is lent no store.
    pub fn new(options: &Options) -> Result<Self> {
        let sandbox = Sandbox::new(Arc::new(ScratchStore::new(0, options.scratch_folder())), options)?;
        Ok(Self { instance: Instance::new(&sandbox)?, sandbox })
    }

    /// Looks at whole lines of events. It takes [`SurveySettings`](crate::contract::SurveySettings).
    pub fn survey(&mut self, events: &[u8], settings: &Settings) -> Result<Report<Survey>> {
        if !self.instance.is_alive() {
            self.instance = Instance::new(&self.sandbox)?;
        }
        Report::parse(&self.instance.call(Call::default(), |store, guest| {
            guest.lakelet_paimon_tables().call_survey(store, events, &settings.pairs)
        })?)
    }
}

impl fmt::Debug for Surveyor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Surveyor").finish_non_exhaustive()
    }
}
