//! The formats of data files, and the codecs that each takes.

use super::Options;
use crate::base::error::{Error, Result};
use crate::model::types::{Field, TypeKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    Parquet,
    Orc,
    Avro,
    Row,
    Vortex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    None,
    Zstd(i32),
    Snappy,
    Lz4,
    /// Parquet's gzip, ORC's zlib and Avro's deflate.
    Gzip,
}

impl FileFormat {
    pub fn named(name: &str) -> Option<Self> {
        let is_it = |format: &Self| name.trim().eq_ignore_ascii_case(format.extension());
        [Self::Parquet, Self::Orc, Self::Avro, Self::Row, Self::Vortex].into_iter().find(is_it)
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Orc => "orc",
            Self::Avro => "avro",
            Self::Row => "row",
            Self::Vortex => "vortex",
        }
    }

    pub fn require(self) -> Result<()> {
        if self == Self::Vortex && !cfg!(feature = "vortex") {
            return Err(Error::unsupported("this build of the component lacks the feature `vortex`"));
        }
        Ok(())
    }

    /// The option that overrides `file.compression`, and the codecs' names as Java's `RowDataParquetBuilder`,
    /// `OrcFileFormat` and `AvroFileFormat` take them.
    fn codecs(self) -> (&'static str, &'static [(&'static str, Codec)]) {
        const ZSTD: (&str, Codec) = ("zstd", Codec::Zstd(1));
        const SNAPPY: (&str, Codec) = ("snappy", Codec::Snappy);
        const LZ4: (&str, Codec) = ("lz4", Codec::Lz4);
        const NONE: (&str, Codec) = ("none", Codec::None);
        match self {
            Self::Parquet => (
                "parquet.compression",
                &[
                    ZSTD,
                    SNAPPY,
                    LZ4,
                    ("lz4_raw", Codec::Lz4),
                    ("gzip", Codec::Gzip),
                    ("uncompressed", Codec::None),
                    NONE,
                ],
            ),
            Self::Orc => ("orc.compress", &[ZSTD, SNAPPY, LZ4, ("zlib", Codec::Gzip), NONE]),
            Self::Avro => (
                "avro.codec",
                &[ZSTD, ("zstandard", Codec::Zstd(1)), SNAPPY, ("deflate", Codec::Gzip), ("null", Codec::None), NONE],
            ),
            Self::Row | Self::Vortex => ("", &[]),
        }
    }
}

impl Options {
    pub(super) fn file_format(&self, level: Option<i32>) -> Result<FileFormat> {
        let Some((key, name)) = self.at_level("file.format", level) else { return Ok(FileFormat::Parquet) };
        let refuse = |why: &str| {
            Error::unsupported(format!("this build does not support the table option `{key}={name}`{why}"))
                .for_option(&key)
        };
        let format = FileFormat::named(name).ok_or_else(|| refuse(""))?;
        format.require().map(|()| format).map_err(|error| refuse(&format!(": {}", error.message)))
    }

    pub(super) fn codec(&self, format: FileFormat, level: Option<i32>) -> Result<Codec> {
        let (own_key, known) = format.codecs();
        let own = self.text(own_key).map(|name| (own_key.to_owned(), name));
        let codec = match own.or_else(|| self.at_level("file.compression", level)).filter(|_| !known.is_empty()) {
            None => Codec::Zstd(1),
            Some((key, name)) => match known.iter().find(|(known, _)| name.trim().eq_ignore_ascii_case(known)) {
                Some((_, codec)) => *codec,
                None => {
                    let names = known.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
                    let message =
                        format!("for {} files `{key}` must be one of {names}, not `{name}`", format.extension());
                    return Err(Error::invalid(message).for_option(&key));
                }
            },
        };
        const LEVEL: &str = "file.compression.zstd-level";
        match (codec, self.get(LEVEL)?.unwrap_or(1)) {
            (Codec::Zstd(_), level @ 1..=22) => Ok(Codec::Zstd(level)),
            (Codec::Zstd(_), level) => Err(Self::fault(LEVEL, &format!("must be from 1 to 22, not {level}"))),
            (codec, _) => Ok(codec),
        }
    }

    /// Whether Java's `FieldWriterFactory` stores an instant in ORC shifted by the zone of whichever JVM writes it.
    pub fn shifts_orc_instants(&self) -> Result<bool> {
        self.flag(LEGACY_ORC_INSTANTS, true)
    }

    pub(super) fn shifts_any_of(&self, fields: &[Field]) -> bool {
        let is_instant = |kind: &TypeKind| matches!(kind, TypeKind::Timestamp { instant: true, .. });
        self.shifts_orc_instants() != Ok(false)
            && fields.iter().any(|field| field.data_type.kind.find(&is_instant).is_some())
    }

    /// Whether it is the format of any level, or of changelogs.
    pub fn names_orc(&self) -> bool {
        self.0.iter().any(|(key, value)| key.contains("file.format") && value.to_lowercase().contains("orc"))
    }
}

pub const LEGACY_ORC_INSTANTS: &str = "orc.timestamp-ltz.legacy.type";

impl Codec {
    pub(super) fn in_file_names(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Zstd(_) => "zst.",
            Self::Snappy => "snappy.",
            Self::Lz4 => "lz4.",
            Self::Gzip => "gz.",
        }
    }
}
