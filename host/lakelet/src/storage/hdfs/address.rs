//! A place in HDFS, named directly or through a ViewFs mount table.

use super::settings::Settings;
use crate::{Error, ErrorKind, Result};

#[derive(Clone)]
pub(in crate::storage) struct Address {
    /// The scheme and the name node, name service or mount table. With none, `fs.defaultFS` is meant.
    pub(super) service: String,
    /// Empty, or with a slash at its start.
    pub(super) root: String,
}

impl Address {
    pub fn url(&self) -> String {
        format!("{}{}", self.service, self.root)
    }

    /// `rest` is what follows `://`. As in Hadoop, the path is literal.
    pub fn parse(scheme: &str, rest: &str) -> Result<Self> {
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
        let service = format!("{scheme}://{authority}");
        // The URL is not repeated, since what is wrong with it may be a password.
        if authority.contains(['@', '?', '#']) || url::Url::parse(&service).is_err() {
            return Err(Error::invalid(format!("write {scheme}://host:port/path, without credentials")));
        }
        if parts.iter().any(|part| matches!(*part, "." | "..") || part.contains(':')) {
            return Err(Error::invalid("a path in HDFS has no colon, and no part that is . or .."));
        }
        Ok(Self { service, root: parts.iter().flat_map(|part| ["/", part]).collect() })
    }

    /// The folder, and the last part of the path.
    pub fn split_last(self) -> Option<(Self, String)> {
        let (root, name) = self.root.rsplit_once('/')?;
        Some((Self { service: self.service, root: root.to_owned() }, name.to_owned()))
    }

    /// The place that a mount table leads to. hdfs-native takes only tables with a fallback link, which few have.
    pub(super) fn resolve(&self, settings: &Settings) -> Result<Self> {
        let Some(named) = self.service.strip_prefix("viewfs://") else { return Ok(self.clone()) };
        let default = settings.get("fs.defaultFS").and_then(|url| url.strip_prefix("viewfs://"));
        let names = [Some(named), default, settings.get("fs.viewfs.mounttable.default.name.key")];
        let table = names.into_iter().flatten().map(|name| name.trim_end_matches('/')).find(|name| !name.is_empty());
        let prefix = format!("fs.viewfs.mounttable.{}.", table.unwrap_or("default"));
        let refuse = |key: &str, why: &str| {
            Err(Error::new(ErrorKind::Unsupported, format!("cannot use {}: `{prefix}{key}` {why}", self.url())))
        };
        let mut nearest: Option<(&str, &str, &str)> = None;
        for (key, target) in settings.0.iter().filter_map(|(key, target)| Some((key.strip_prefix(&prefix)?, target))) {
            let mount = match key.strip_prefix("link.") {
                Some(mount) => mount.trim_end_matches('/'),
                None if matches!(key, "linkFallback" | "linkMergeSlash") => "",
                None if key.starts_with("link") => return refuse(key, "is no plain link; use the hdfs:// location"),
                None => continue,
            };
            if mount.starts_with(&format!("{}/", self.root)) {
                return refuse(key, "mounts another place inside it; name a folder under one mount point");
            }
            let leads_here = self.root.strip_prefix(mount).filter(|rest| rest.is_empty() || rest.starts_with('/'));
            if let Some(rest) = leads_here.filter(|rest| nearest.is_none_or(|(_, _, known)| rest.len() < known.len())) {
                nearest = Some((key, target, rest));
            }
        }
        match nearest.map(|(key, target, rest)| (key, target.strip_prefix("hdfs://"), rest)) {
            Some((_, Some(target), rest)) => Self::parse("hdfs", &format!("{target}/{rest}")),
            Some((key, ..)) => refuse(key, "does not lead to HDFS; use the location that it leads to"),
            None => Err(Error::invalid(format!(
                "no `{prefix}link` leads to {}; set HADOOP_CONF_DIR to the folder that has the mount table",
                self.url()
            ))),
        }
    }
}
