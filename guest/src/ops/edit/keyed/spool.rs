//! Rows of given types that wait in scratch space, where any instance can read them.

use arrow_array::ArrayRef;

use crate::base::env::{Id, Storage};
use crate::base::error::Result;
use crate::model::schema::Layout;
use crate::model::types::{TypeKind, arrow_schema};
use crate::write::{Piece, PieceReader, PieceWriter, object_path};

/// Small pieces share an object of about this size.
const OBJECT_BYTES: u32 = 1 << 20;

/// Dropping it removes its objects.
pub struct Spool {
    layout: Layout,
    scratch: Storage,
    pub id: Id,
    /// How many objects it owns.
    pub objects: u32,
    open: Option<PieceWriter>,
}

impl Spool {
    pub fn new(kinds: Vec<TypeKind>, scratch: &Storage) -> Result<Self> {
        Self::named(kinds, scratch, Id::random(&**scratch.platform()))
    }

    /// Another instance's spool of this name can be read through it.
    pub fn named(kinds: Vec<TypeKind>, scratch: &Storage, id: Id) -> Result<Self> {
        Ok(Self { layout: Layout::plain(kinds)?, scratch: scratch.clone(), id, objects: 0, open: None })
    }

    /// The piece can be read after `seal`.
    pub fn put(&mut self, columns: &[ArrayRef]) -> Result<Piece> {
        let mut writer = match self.open.take() {
            Some(writer) => writer,
            None => {
                self.objects += 1;
                PieceWriter::new(&arrow_schema(self.layout.fields()), self.objects - 1)?
            }
        };
        let piece = writer.add(columns, &[&Vec::from_iter(0..columns[0].len() as u32)])?[0];
        self.open = Some(writer);
        if piece.offset + piece.bytes >= OBJECT_BYTES {
            self.seal()?;
        }
        Ok(piece)
    }

    pub fn seal(&mut self) -> Result<()> {
        self.open.take().map_or(Ok(()), |writer| writer.store(&self.scratch, self.id))
    }

    pub fn get(&self, piece: Piece) -> Result<Vec<ArrayRef>> {
        PieceReader::new(&self.layout, &self.scratch, self.id).joined(&[piece])
    }

    /// Gives `visit` the pieces' rows in order, a few pieces at a time.
    pub fn visit(&self, pieces: &[Piece], visit: &mut dyn FnMut(Vec<ArrayRef>) -> Result<()>) -> Result<()> {
        let (reader, mut bytes) = (PieceReader::new(&self.layout, &self.scratch, self.id), 0);
        let has_room = |piece: &Piece, _: &Piece| {
            bytes = Some(bytes + piece.unpacked_bytes).filter(|&bytes| bytes < OBJECT_BYTES).unwrap_or(0);
            bytes > 0
        };
        pieces.chunk_by(has_room).try_for_each(|group| visit(reader.joined(group)?))
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        if self.objects > 0 {
            self.scratch.discard(&(0..self.objects).map(|object| object_path(self.id, object)).collect::<Vec<_>>());
        }
    }
}
