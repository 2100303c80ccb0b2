//! Avro as Kafka Connect's converters write it, restated as the JSON that its `JsonConverter` would have written.

use std::collections::HashMap;
use std::io::{self, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Avro;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

/// These two also keep out a type that contains itself, on which the decoder could overflow its stack.
const MOST_DEPTH: usize = 40;
const MOST_TYPES: usize = 50_000;

/// An Avro schema, and the same as Connect spells it.
pub struct Restater {
    avro: Schema,
    connect: String,
}

impl Restater {
    pub fn new(text: &str) -> Result<Self> {
        let json = serde_json::from_str(text).context("its schema is not JSON")?;
        let connect = Types::default().restate(&json, 0)?.to_string();
        Ok(Self {
            avro: Schema::parse_str(text).map_err(|error| anyhow!("its schema is not Avro's: {error}"))?,
            connect,
        })
    }

    /// Reads one record, and gives it with its schema.
    pub fn restate(&self, bytes: &mut impl Read) -> Result<String> {
        let value = GenericDatumReader::builder(&self.avro).build().and_then(|it| it.read_value(&mut Unending(bytes)));
        let payload = to_json(value.map_err(|error| anyhow!("the record is cut short or damaged: {error}"))?)?;
        Ok(format!(r#"{{"schema":{},"payload":{payload}}}"#, self.connect))
    }
}

/// The decoder takes the end of its input for a null.
struct Unending<R>(R);

impl<R: Read> Read for Unending<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() => Err(io::Error::other("it ends early")),
            length => Ok(length),
        }
    }
}

#[derive(Default)]
struct Types<'a> {
    /// By the last part of the name, and by the whole.
    named: HashMap<String, &'a Value>,
    count: usize,
}

impl<'a> Types<'a> {
    fn restate(&mut self, avro: &'a Value, depth: usize) -> Result<Value> {
        self.count += 1;
        ensure!(depth < MOST_DEPTH && self.count < MOST_TYPES, "its schema is too deep or too large");
        if let Value::Array(choices) = avro {
            let mut others = choices.iter().filter(|choice| *choice != "null");
            let (Some(only), None) = (others.next(), others.next()) else { bail!("its schema has a union of types") };
            return self.restate(only, depth + 1);
        }
        let kind = avro.as_str().or(avro["type"].as_str()).context("its schema has a type without a name")?;
        if let Some(name) = avro["name"].as_str() {
            let whole = avro["namespace"].as_str().map(|namespace| format!("{namespace}.{name}"));
            self.named.extend(whole.into_iter().chain([name.to_owned()]).map(|name| (name, avro)));
        }
        let mut connect = match kind {
            "record" => {
                let mut fields = Vec::new();
                for field in avro["fields"].as_array().into_iter().flatten() {
                    let mut restated = self.restate(&field["type"], depth + 1)?;
                    restated["field"] = field["name"].clone();
                    fields.push(restated);
                }
                json!({"type": "struct", "fields": fields})
            }
            "array" => json!({"type": "array", "items": self.restate(&avro["items"], depth + 1)?}),
            "map" => {
                json!({"type": "map", "keys": {"type": "string"}, "values": self.restate(&avro["values"], depth + 1)?})
            }
            "int" => json!({"type": avro["connect.type"].as_str().unwrap_or("int32")}),
            "long" => json!({"type": "int64"}),
            "fixed" => json!({"type": "bytes"}),
            "enum" | "null" => json!({"type": "string"}),
            "boolean" | "float" | "double" | "bytes" | "string" => json!({"type": kind}),
            name => {
                let named = self.named.get(name).or(self.named.get(name.rsplit('.').next().unwrap_or(name)));
                return self.restate(named.with_context(|| format!("its schema has no type {name}"))?, depth + 1);
            }
        };
        for (ours, theirs) in [("name", "connect.name"), ("parameters", "connect.parameters")] {
            avro.get(theirs).into_iter().for_each(|value| connect[ours] = value.clone());
        }
        if let Some(default) = avro.get("connect.default") {
            // Avro spells bytes with a character for each.
            let bytes = default.as_str().filter(|_| connect["type"] == "bytes");
            let bytes = bytes.map(|text| text.chars().map(|c| c as u8).collect::<Vec<_>>());
            connect["default"] = bytes.map_or_else(|| default.clone(), |bytes| STANDARD.encode(bytes).into());
        }
        Ok(connect)
    }
}

fn to_json(value: Avro) -> Result<Value> {
    // JSON has no number for infinity or NaN.
    let float = |number: f64, shortest: String| shortest.parse().ok().filter(|_| number.is_finite()).ok_or(shortest);
    Ok(match value {
        Avro::Union(_, value) => to_json(*value)?,
        Avro::Bytes(bytes) | Avro::Fixed(_, bytes) => STANDARD.encode(bytes).into(),
        Avro::Decimal(decimal) => STANDARD.encode(Vec::<u8>::try_from(decimal)?).into(),
        Avro::Float(number) => float(number.into(), format!("{number:?}")).unwrap_or_else(Value::String),
        Avro::Double(number) => float(number, format!("{number:?}")).unwrap_or_else(Value::String),
        Avro::Array(items) => items.into_iter().map(to_json).collect::<Result<_>>()?,
        Avro::Map(entries) => object(entries)?,
        Avro::Record(fields) => object(fields)?,
        other => other.try_into()?,
    })
}

fn object(members: impl IntoIterator<Item = (String, Avro)>) -> Result<Value> {
    Ok(Value::Object(members.into_iter().map(|(name, value)| Ok((name, to_json(value)?))).collect::<Result<_>>()?))
}
