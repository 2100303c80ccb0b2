//! Hadoop's client settings: its site files, with the storage options on top.
//!
//! hdfs-native reads those files too, but tells nobody what it found, and does not follow their includes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use hdfs_native::WriteOptions;
use roxmltree::{Document, Node, ParsingOptions};

use crate::{Error, Options, Result};

pub(super) const USER: &str = "hadoop_user_name";
pub(super) const CONFIGURATION_FOLDER: &str = "hadoop_conf_dir";
/// What Hadoop's other file systems are configured by. The clouds honour or refuse those.
const CLOUDS: [&str; 9] = ["s3", "s3a", "s3n", "oss", "azure", "abfs", "wasb", "gs", "adl"];
const UMASK: &str = "fs.permissions.umask-mode";
const REPLICATION: &str = "dfs.replication";
const KEY_PROVIDER: &str = "hadoop.security.key.provider.path";
const DEEPEST_INCLUDE: usize = 8;

pub(in crate::storage) fn is_option(name: &str) -> bool {
    is_hadoop_key(name) || [USER, CONFIGURATION_FOLDER].iter().any(|known| name.eq_ignore_ascii_case(known))
}

fn is_hadoop_key(name: &str) -> bool {
    let mut parts = name.strip_prefix("hadoop.").unwrap_or(name).split('.');
    let is_clouds = parts.next() == Some("fs") && parts.next().is_some_and(|scheme| CLOUDS.contains(&scheme));
    !is_clouds && ["dfs.", "fs.", "hadoop.", "ipc."].iter().any(|prefix| name.starts_with(prefix))
}

pub(super) fn own_option<'a>(options: &'a Options, wanted: &str) -> Option<&'a str> {
    options.storage.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.as_str())
}

#[derive(Default)]
pub(super) struct Settings(pub BTreeMap<String, String>);

impl Settings {
    pub fn read(options: &Options) -> Result<Self> {
        let folder = own_option(options, CONFIGURATION_FOLDER).map(PathBuf::from);
        let folder = folder.or_else(|| env::var_os("HADOOP_CONF_DIR").map(PathBuf::from));
        if let Some(missing) = folder.as_ref().filter(|folder| !folder.as_os_str().is_empty() && !folder.is_dir()) {
            return Err(Error::invalid(format!("Hadoop's configuration folder {} does not exist", missing.display())));
        }
        let folder = folder.or_else(|| env::var_os("HADOOP_HOME").map(|home| Path::new(&home).join("etc/hadoop")));
        let mut settings = Self::default();
        let files = folder.iter().flat_map(|folder| ["core-site.xml", "hdfs-site.xml"].map(|name| folder.join(name)));
        for file in files.filter(|file| file.exists()) {
            let unreadable =
                |cause| Error::invalid(format!("cannot read Hadoop's settings in {}: {cause}", file.display()));
            settings.add_file(&file, 0).map_err(unreadable)?;
        }
        settings.0.extend(options.storage.iter().filter(|(name, _)| is_hadoop_key(name)).cloned());
        // Only a KMS can be asked for keys. With another provider, files outside encryption zones still work.
        if let Some(uri) = settings.0.get_mut(KEY_PROVIDER).filter(|uri| !uri.starts_with("kms://")) {
            uri.clear();
        }
        Ok(settings)
    }

    fn add_file(&mut self, file: &Path, depth: usize) -> io::Result<()> {
        let beside = |name: &str| file.with_file_name("").join(name.strip_prefix("file://").unwrap_or(name));
        // The parser borrows an entity's text for as long as the document's.
        let entity = |_: Option<&str>, name: &str| match fs::read_to_string(beside(name)) {
            Ok(text) => Ok(Some(&*text.leak())),
            Err(error) => Err(format!("{name}: {error}")),
        };
        let text = fs::read_to_string(file)?;
        let parsing = ParsingOptions { allow_dtd: true, entity_resolver: Some(&entity), ..Default::default() };
        let document = Document::parse_with_options(&text, parsing).map_err(io::Error::other)?;
        for node in document.descendants() {
            match (node.tag_name().name(), node.attribute("href")) {
                ("property", _) => self.0.extend(child_text(node, "name").zip(child_text(node, "value"))),
                ("include", _) if depth == DEEPEST_INCLUDE => return Err(io::Error::other("its includes never end")),
                ("include", Some(name)) if node.first_element_child().is_none() || beside(name).exists() => {
                    self.add_file(&beside(name), depth + 1).map_err(|e| io::Error::other(format!("{name}: {e}")))?
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// As with Java's `DFSClient`, the folders that a file needs take their parent's permissions.
    pub fn for_new_files(&self) -> Result<WriteOptions> {
        let wrong = |key, example| {
            let value = self.get(key).unwrap_or_default();
            Error::invalid(format!("`{key}` is `{value}`; write it like {example}"))
        };
        let umask = self.get(UMASK).map_or(Some(0o022), umask).ok_or_else(|| wrong(UMASK, "027 or u=rwx,g=rx,o="))?;
        let replication = self.get(REPLICATION).map(|count| count.parse().map_err(|_| wrong(REPLICATION, "3")));
        Ok(WriteOptions { permission: 0o666 & !umask, replication: replication.transpose()?, ..Default::default() })
    }
}

fn child_text(property: Node, name: &str) -> Option<String> {
    let element = property.children().find(|child| child.has_tag_name(name));
    element.and_then(|element| element.text()).or(property.attribute(name)).map(|text| text.trim().to_owned())
}

/// The octal form names the bits to clear, and the symbolic form those to keep.
fn umask(text: &str) -> Option<u32> {
    if let Ok(octal) = u32::from_str_radix(text, 8) {
        return (text.len() >= 3 && octal <= 0o777).then_some(octal);
    }
    let bits = |letters: &str, meanings: &[(char, u32)]| {
        letters.chars().try_fold(0, |bits, letter| Some(bits | meanings.iter().find(|it| it.0 == letter)?.1))
    };
    let kept = text.split(',').try_fold(0, |kept, clause| {
        let (who, what) = clause.trim().split_once('=')?;
        let who =
            bits(if who.is_empty() { "a" } else { who }, &[('u', 0o700), ('g', 0o070), ('o', 0o007), ('a', 0o777)])?;
        Some(kept & !who | who & bits(what, &[('r', 0o444), ('w', 0o222), ('x', 0o111), ('-', 0)])?)
    })?;
    Some(0o777 & !kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_umask_is_octal_or_symbolic() {
        for (text, expected) in [
            ("027", Some(0o027)),
            ("0077", Some(0o077)),
            ("u=rwx,g=r-x,o=", Some(0o027)),
            ("ug=rwx", Some(0o007)),
            ("22", None),
            ("089", None),
            ("${umask}", None),
        ] {
            assert_eq!(umask(text), expected, "{text}");
        }
    }
}
