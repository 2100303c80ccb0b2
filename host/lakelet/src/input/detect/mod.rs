//! Tells a file's compression and format from its first bytes and its name.

mod columnar;

use std::io::{self, Read};

use encoding_rs::Encoding;
use flate2::read::MultiGzDecoder;
use infer::archive;

use super::columnar::Data;
use super::error::{InputError, Result};
use super::events::{Container, Events, Lines, Messages, Values};
use super::source::{Source, Stream, unreadable};
use super::text::Text;
use super::workbook::Workbook;
use super::{Format, InputOptions, excerpt};

const HEAD_BYTES: u64 = 4096;

/// How to recognise a format that we do not read, what it is, and what to do.
type Foreign = (infer::Matcher, &'static str, &'static str);

const UNPACK: &str = "unpack it first";
const REPACK: &str = "unpack it first, or use gzip or zstd";

/// Text may begin like these, so they count only for binary data. `infer` does not know the last three.
const FOREIGN: &[Foreign] = &[
    (archive::is_tar, "a tar archive", UNPACK),
    (archive::is_zip, "a zip archive", UNPACK),
    (archive::is_7z, "a 7z archive", UNPACK),
    (archive::is_rar, "a RAR archive", UNPACK),
    (archive::is_bz2, "compressed with bzip2", REPACK),
    (archive::is_xz, "compressed with xz", REPACK),
    (archive::is_lz4, "compressed with lz4", REPACK),
    (archive::is_sqlite, "a SQLite database", "export a table as CSV"),
    (|head| head.starts_with(b"PARE"), "an encrypted Parquet file", "decrypt it first"),
    (|head| head.starts_with(b"FEA1"), "a Feather version 1 file", "save it as version 2"),
    (|head| matches!(head, [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..]), "UTF-32 text", "save it as UTF-8"),
];

const FOREIGN_TEXT: &[(infer::Matcher, &str)] = &[
    (infer::text::is_html, "an HTML page"),
    (infer::text::is_xml, "an XML document"),
    (archive::is_rtf, "an RTF document"),
    (|start| start.starts_with(b"version https://git-lfs"), "a Git LFS pointer"),
    (|start| start.starts_with(b"```"), "Markdown with a code fence"),
];

pub(super) enum Content {
    Delimited(Text, Format),
    Json(Text),
    Workbook(Workbook),
    Columnar(Data),
    Events(Lines),
}

pub(super) fn open(source: &Source, flags: &InputOptions) -> Result<Content> {
    let content = recognise(source, flags)?;
    let format = match &content {
        Content::Delimited(..) => "delimited text",
        Content::Json(_) => "JSON",
        Content::Events(_) => "change events",
        Content::Workbook(_) => "workbook",
        Content::Columnar(data) => data.format(),
    };
    tracing::info!(file = &**source.name(), format, bytes = source.size(), "reading an input");
    Ok(content)
}

fn recognise(source: &Source, flags: &InputOptions) -> Result<Content> {
    let name = source.name();
    let (mut head, mut stream) = peek(source.stream()?, name)?;
    let compression = Compression::of(&head);
    if let Some(compression) = compression {
        (head, stream) = peek(compression.undo(stream).map_err(|error| unreadable(name, &error))?, name)?;
    }
    if flags.events().format.is_some() {
        return open_events(source, flags, &head, stream).map(Content::Events);
    }
    let format = flags.format.or_else(|| by_extension(name));
    let claim = Claim { name, format, by_flag: flags.format.is_some(), no_end_marker: flags.no_end_marker };
    let binary = looks_binary(&head);
    let ranges = |stream| match source.ranges()? {
        Some(ranges) if compression.is_none() => Ok(ranges),
        _ => source.spool(stream),
    };
    if let Some(format) = columnar::format(&head) {
        return Ok(Content::Columnar(columnar::data(format, &claim, &head, stream, ranges)?));
    }
    if is_workbook(&head, claim.format) {
        claim.check(Format::Excel)?;
        return Ok(Content::Workbook(Workbook::new(name.clone(), ranges(stream)?)));
    }
    if let Some((what, remedy)) = foreign(&head, binary) {
        return Err(InputError::about(name, format!("is {what}; {remedy}")));
    }
    if binary && flags.encoding.is_none() && Encoding::for_bom(&head).is_none() {
        let fault = match claim.format {
            Some(format @ (Format::Parquet | Format::Arrow | Format::Avro | Format::Orc | Format::Excel)) => {
                format!("is damaged, or is not {}: it does not begin like one", format.noun())
            }
            _ => "holds binary data in no known format; if it is text, such as UTF-16, name its --encoding".to_owned(),
        };
        return Err(InputError::about(name, fault));
    }
    open_text(Text::new(source, stream, flags.encoding.as_deref())?, &claim)
}

fn open_events(source: &Source, flags: &InputOptions, head: &[u8], stream: Stream) -> Result<Lines> {
    let file = source.name().clone();
    let (noun, events): (_, Box<dyn Events>) = match flags.format {
        Some(Format::DebeziumAvro) if columnar::format(head) == Some(Format::Avro) => {
            ("record", Box::new(Container::open(file.clone(), stream)?))
        }
        Some(Format::DebeziumAvro) => {
            ("message", Box::new(Messages::open(file.clone(), stream, flags.schema_registry.as_ref())?))
        }
        _ => ("line", Box::new(Values::new(Text::new(source, stream, flags.encoding.as_deref())?))),
    };
    Ok(Lines { file, noun, events })
}

fn open_text(mut text: Text, claim: &Claim) -> Result<Content> {
    let name = claim.name;
    while text.rest().trim_start().is_empty() && text.fill()? {}
    let start = text.rest().trim_start();
    let said = |formats: [Format; 2]| claim.format.is_some_and(|format| formats.contains(&format));
    if start.is_empty() {
        // JSON lines is the one format in which no bytes are a valid file.
        return match claim.format {
            Some(Format::Jsonl) => Ok(Content::Json(text)),
            _ => Err(InputError::about(name, "is empty, as after a failed export; to empty a table, use `truncate`")),
        };
    }
    if start.starts_with('┌') {
        return Err(InputError::about(name, "is a table drawn for reading; print it with --format arrow or csv"));
    }
    if let Some(format @ (Format::Csv | Format::Tsv)) = claim.format.filter(|_| claim.by_flag) {
        return Ok(Content::Delimited(text, format));
    }
    if let Some((_, what)) = FOREIGN_TEXT.iter().find(|(matches, _)| matches(start.as_bytes())) {
        return Err(InputError::about(name, format!("is {what}, not a table of rows: it begins {}", excerpt(start))));
    }
    if looks_like_json(start) {
        claim.check(Format::Json)?;
        return Ok(Content::Json(text));
    }
    let first_line = start.lines().next().unwrap_or_default();
    let looks_delimited = first_line.contains([',', ';', '\t', '|']) && !first_line.starts_with(['[', '{', '/', '#']);
    if said([Format::Json, Format::Jsonl]) && (claim.by_flag || !looks_delimited) {
        return Ok(Content::Json(text));
    }
    claim.check(Format::Csv)?;
    Ok(Content::Delimited(text, claim.format.unwrap_or(Format::Csv)))
}

/// What `--format` or the extension says that a file is.
struct Claim<'a> {
    name: &'a str,
    format: Option<Format>,
    by_flag: bool,
    no_end_marker: bool,
}

impl Claim<'_> {
    fn check(&self, found: Format) -> Result<()> {
        let Some(claimed) = self.format.filter(|claimed| claimed.family() != found) else { return Ok(()) };
        let (name, flag) = (self.name, format!("{found:?}").to_lowercase());
        let witness = if self.by_flag { "--format" } else { "its extension" };
        let fault = format!("looks like {}, but {witness} says {}; use --format {flag}", found.noun(), claimed.noun());
        Err(InputError::about(name, fault))
    }
}

impl Format {
    /// Formats that one reader serves.
    fn family(self) -> Self {
        match self {
            Self::Tsv => Self::Csv,
            Self::Jsonl => Self::Json,
            other => other,
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Csv => "a CSV file",
            Self::Tsv => "a TSV file",
            Self::Json => "a JSON file",
            Self::Jsonl => "a JSON lines file",
            Self::Parquet => "a Parquet file",
            Self::Arrow => "an Arrow file",
            Self::Avro => "an Avro file",
            Self::Orc => "an ORC file",
            Self::Excel => "a workbook",
            Self::DebeziumJson | Self::DebeziumAvro | Self::CanalJson | Self::MaxwellJson => "change events",
        }
    }
}

pub(super) fn by_extension(name: &str) -> Option<Format> {
    let name = name.to_ascii_lowercase();
    let name = [".gz", ".gzip", ".zst", ".zstd"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(&name);
    Some(match name.rsplit_once('.')?.1 {
        "csv" => Format::Csv,
        "tsv" | "tab" => Format::Tsv,
        "json" => Format::Json,
        "jsonl" | "ndjson" => Format::Jsonl,
        "parquet" | "pq" | "parq" => Format::Parquet,
        "arrow" | "arrows" | "ipc" | "feather" => Format::Arrow,
        "avro" => Format::Avro,
        "orc" => Format::Orc,
        "xlsx" | "xlsm" | "xlsb" | "xls" | "ods" => Format::Excel,
        _ => return None,
    })
}

/// A stream's first bytes, and the whole stream.
fn peek(mut stream: Stream, name: &str) -> Result<(Vec<u8>, Stream)> {
    let mut head = Vec::new();
    stream.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(|error| unreadable(name, &error))?;
    Ok((head.clone(), Box::new(io::Cursor::new(head).chain(stream))))
}

/// Text may hold NULs as padding, colour codes, and the odd control character as its delimiter.
fn looks_binary(head: &[u8]) -> bool {
    let controls = head.iter().filter(|byte| matches!(byte, 0..=8 | 14..=26 | 28..=31));
    let kinds = controls.fold(0_u32, |kinds, byte| kinds | 1 << byte).count_ones();
    kinds >= 4 || head.iter().take_while(|byte| !b"\r\n".contains(byte)).any(|byte| matches!(byte, 0 | 0x15))
}

/// Other Office files begin alike, and are refused when they are opened.
fn is_workbook(head: &[u8], claimed: Option<Format>) -> bool {
    let parts = [&b"[Content_Types]"[..], b"xl/", b"_rels/", b"docProps/", b"opendocument"];
    let has_parts = || parts.into_iter().any(|part| memchr::memmem::find(head, part).is_some());
    // An xls file has the same container as Windows' installers, after which `infer` names it.
    archive::is_msi(head) || archive::is_zip(head) && (claimed == Some(Format::Excel) || has_parts())
}

fn foreign(head: &[u8], binary: bool) -> Option<(&'static str, &'static str)> {
    // Given more bytes, `is_pdf` would find its mark within a value.
    if head.get(..4).is_some_and(archive::is_pdf) {
        return Some(("a PDF document", "export its rows as CSV"));
    }
    FOREIGN.iter().find(|(matches, ..)| binary && matches(head)).map(|(_, what, remedy)| (*what, *remedy))
}

fn looks_like_json(start: &str) -> bool {
    let followed_by =
        |open, next: &[char]| start.strip_prefix(open).is_some_and(|rest| rest.trim_start().starts_with(next));
    followed_by('{', &['"', '}', '\'']) || followed_by('[', &['{', ']', '[', '"'])
}

#[derive(Clone, Copy)]
enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    fn of(head: &[u8]) -> Option<Self> {
        archive::is_gz(head).then_some(Self::Gzip).or(archive::is_zst(head).then_some(Self::Zstd))
    }

    fn undo(self, stream: Stream) -> io::Result<Stream> {
        Ok(match self {
            Self::Gzip => Box::new(Decompressed { inner: MultiGzDecoder::new(stream), method: "gzip" }),
            Self::Zstd => Box::new(Decompressed { inner: zstd::Decoder::new(stream)?, method: "zstd" }),
        })
    }
}

/// Rewords a decoder's errors. It also hides their kind, since Arrow takes `UnexpectedEof` for a stream's proper end.
struct Decompressed<R> {
    inner: R,
    method: &'static str,
}

impl<R: Read> Read for Decompressed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let method = self.method;
        self.inner.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::Interrupted => error,
            io::ErrorKind::UnexpectedEof => io::Error::other(format!("the {method} data is truncated")),
            _ => io::Error::other(format!("the {method} data is damaged or unreadable ({error})")),
        })
    }
}
