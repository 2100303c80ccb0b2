//! Damages change events, and then makes rows of them for the columns that they ask for.

use lakelet_contract::{EventFormat, EventSettings, SurveySettings};
use lakelet_guest::model::types::parse_columns;
use lakelet_guest::rows::events::{Decoder, Target, survey};

use crate::damage::{damage, pick};
use crate::tables::is_refused;
use crate::{Trial, guards};

const KNOWN: &str = "id INT, d DECIMAL(9, 2), t TIMESTAMP(6), day DATE, at TIME(3), a ARRAY<BYTES>";

const EVENTS: [(EventFormat, &str); 4] = [
    (
        EventFormat::Debezium,
        concat!(
            r#"{"schema":{"type":"struct","fields":[{"type":"struct","field":"after","fields":["#,
            r#"{"field":"t","type":"int64","name":"io.debezium.time.NanoTimestamp","default":9223372036854775807},"#,
            r#"{"field":"u","type":"int64","name":"io.debezium.time.MicroTime","default":-9223372036854775808},"#,
            r#"{"field":"m","type":"map","keys":{"type":"string"},"values":{"type":"bytes","#,
            r#""name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2147483647"}}}]}]},"#,
            r#""payload":{"op":"u","before":{"id":1},"after":{"id":2,"t":-1,"u":1,"m":{"k":null}}}}"#,
        ),
    ),
    (
        EventFormat::Debezium,
        concat!(
            r#"{"op":"d","before":{"id":1},"source":{"lsn":7}}"#,
            "\nnull\n",
            r#"{"op":"c","source":{"lsn":7},"after":{"id":2,"d":{"scale":-16384,"value":"+y4="},"at":86400000,"#,
            r#""t":-9223372036854775808,"day":9223372036854775807,"a":["__debezium_unavailable_value"]}}"#,
        ),
    ),
    (
        EventFormat::Canal,
        concat!(
            r#"{"type":"UPDATE","pkNames":["id"],"old":[{"id":"1"}],"data":[{"id":"2","e":"2","s":"3","b":"é"}],"#,
            r#""mysqlType":{"id":"decimal(65,30)","e":"enum('a','it''s')","s":"set('a','b')","b":"binary(1)"}}"#,
        ),
    ),
    (EventFormat::Maxwell, r#"{"type":"update","table":"t","data":{"id":2,"x":1e308,"a":["AA=="]},"old":{"id":1}}"#),
];

pub fn events() -> Trial {
    Box::new(|random| {
        let (format, text) = *pick(random, &EVENTS);
        let (mut lines, events) = (Vec::from(text), EventSettings { format: Some(format), ..Default::default() });
        damage(random, &mut lines);
        guards::name_subject(&String::from_utf8_lossy(&lines));
        let settings = SurveySettings { events: events.clone(), known_columns: Some(KNOWN.into()) };
        is_refused(survey(&lines, settings.into()).and_then(|found| {
            let fields = parse_columns(found.tables.first().map_or(KNOWN, |table| &table.sql))?;
            let (key, computed_key, backfills) = (vec![0], Vec::new(), Vec::new());
            let target = Target { fields: &fields, key, computed_key, keeps_before: true, backfills };
            Decoder::new(format, &events, target).decode(&lines).map(drop)
        }))
    })
}
