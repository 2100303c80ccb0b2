//! The name node's calls for the files under one folder.

use std::collections::BTreeMap;
use std::io;
use std::sync::Mutex;
use std::time::Duration;

use hdfs_native::client::FileStatus;
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};

use super::Address;
use super::settings::{CONFIGURATION_FOLDER, Settings, USER, is_option, own_option};
use crate::storage::network::runtime;
use crate::storage::{Allowance, Failure, FailureKind, ObjectInfo, Outcome, ReadRequest, redact, storage_error};
use crate::sync::lock;
use crate::{Error, Options, Result};

const FAILOVERS: &str = "dfs.client.failover.max.attempts";

const TIMEOUT: Duration = Duration::from_secs(180);

/// A service, and its options.
type ClientKey = (String, Vec<(String, String)>);

/// A client that has written never ends, since the task that renews its lease holds it. So tables share them.
static CLIENTS: Mutex<BTreeMap<ClientKey, Client>> = Mutex::new(BTreeMap::new());

/// Exceptions that a name node throws before it changes anything, and that will not pass.
const DENIALS: [&str; 5] = [
    "AccessControlException",
    "AuthorizationException",
    "InvalidPathException",
    "ParentNotDirectoryException",
    "QuotaExceededException",
];

pub(super) struct Cluster {
    pub client: Client,
    pub new_files: WriteOptions,
    service: String,
    root: String,
}

pub(super) enum Renamed {
    Done,
    Taken,
    Refused(Failure),
    InDoubt(Failure),
}

impl Renamed {
    pub fn into_outcome(self, url: &str) -> Outcome<()> {
        match self {
            Self::Done => Ok(()),
            Self::Taken => Err(Failure::taken(url)),
            Self::Refused(failure) | Self::InDoubt(failure) => Err(failure),
        }
    }
}

impl Cluster {
    pub fn connect(address: &Address, options: &Options) -> Result<Self> {
        let settings = Settings::read(options)?;
        let Address { service, root } = address.resolve(&settings)?;
        let key = (service.clone(), options.storage.iter().filter(|(name, _)| is_option(name)).cloned().collect());
        let mut clients = lock(&CLIENTS);
        let client = clients.get(&key).cloned().map_or_else(|| Self::new_client(&service, &settings, options), Ok)?;
        clients.insert(key, client.clone());
        Ok(Self { client, new_files: settings.for_new_files()?, service, root })
    }

    fn new_client(service: &str, settings: &Settings, options: &Options) -> Result<Client> {
        // One name node has nowhere to fail over to, and the default would wait minutes for a mistyped one.
        let is_one_node = url::Url::parse(service).is_ok_and(|url| url.port().is_some());
        let defaults = is_one_node.then(|| (FAILOVERS.to_owned(), "3".to_owned()));
        let mut builder = ClientBuilder::new()
            .with_url(service)
            .with_config(defaults.into_iter().chain(settings.0.clone()))
            .with_io_runtime(runtime().map_err(storage_error)?.handle().clone());
        if let Some(user) = own_option(options, USER) {
            builder = builder.with_user(user);
        }
        if let Some(folder) = own_option(options, CONFIGURATION_FOLDER) {
            builder = builder.with_config_dir(folder);
        }
        builder.build().map_err(|error| {
            Error::invalid(format!(
                "the settings for {service} are wrong: {error}; give host:port, or set HADOOP_CONF_DIR"
            ))
        })
    }

    pub fn absolute(&self, path: &str) -> String {
        if path.is_empty() && !self.root.is_empty() { self.root.clone() } else { format!("{}/{path}", self.root) }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{}", self.service, self.absolute(path))
    }

    /// Never `not-found`, which only a read may conclude.
    pub fn failure(&self, verb: &str, path: &str, error: &HdfsError) -> Failure {
        let cause = match error {
            // A stack trace follows the first line.
            HdfsError::RPCError(_, message) | HdfsError::FatalRPCError(_, message) => {
                message.lines().next().unwrap_or_default().to_owned()
            }
            other => other.to_string(),
        };
        let kind = if is_one_of(error, &DENIALS) { FailureKind::Denied } else { FailureKind::Failed };
        Failure { kind, message: format!("cannot {verb} {}: {}", self.url(path), redact(&cause, &[])) }
    }

    fn read_failure(&self, path: &str, error: &HdfsError) -> Failure {
        if is_missing(error) { Failure::not_found(self.url(path)) } else { self.failure("read", path, error) }
    }

    pub async fn read(&self, request: &ReadRequest, allowance: &Allowance) -> Outcome<Vec<u8>> {
        let path = &request.path;
        let file =
            timed(self.client.read(&self.absolute(path))).await.map_err(|error| self.read_failure(path, &error))?;
        let range = allowance.admit(request, file.file_length() as u64)?;
        let length = (range.end - range.start) as usize;
        if length == 0 {
            return Ok(Vec::new());
        }
        match file.read_range(range.start as usize, length).await {
            Ok(bytes) if bytes.len() == length => Ok(bytes.into()),
            Ok(bytes) => Err(Failure::failed(format!("{} gave {} bytes, not {length}", self.url(path), bytes.len()))),
            Err(error) => Err(self.failure("read", path, &error)),
        }
    }

    pub async fn inspect(&self, path: &str) -> Outcome<ObjectInfo> {
        match timed(self.client.get_file_info(&self.absolute(path))).await {
            Ok(found) if found.isdir => Err(Failure::not_found(self.url(path))),
            Ok(found) => Ok(object_info(path, &found)),
            Err(error) => Err(self.read_failure(path, &error)),
        }
    }

    /// The files and the folders directly in a folder.
    pub async fn children(&self, folder: &str) -> Outcome<(Vec<ObjectInfo>, Vec<String>)> {
        let absolute = self.absolute(folder);
        let found = match timed(self.client.list_status(&absolute, false)).await {
            Err(error) if is_missing(&error) => Vec::new(),
            found => found.map_err(|error| self.failure("list", folder, &error))?,
        };
        let (mut files, mut folders) = (Vec::new(), Vec::new());
        // The listing of a file is that file.
        for child in found.iter().filter(|child| child.path != absolute) {
            let path = child.path.get(self.root.len() + 1..).unwrap_or_default();
            if child.isdir { folders.push(path.to_owned()) } else { files.push(object_info(path, child)) }
        }
        Ok((files, folders))
    }

    /// Leaves a folder that holds anything.
    pub async fn delete(&self, path: &str) -> Outcome<()> {
        match timed(self.client.delete(&self.absolute(path), false)).await {
            Err(error) if !is_missing(&error) && !is_one_of(&error, &["PathIsNotEmptyDirectoryException"]) => {
                Err(self.failure("delete", path, &error))
            }
            _ => Ok(()),
        }
    }

    /// Without `overwrite`, the name node refuses a name that is taken, atomically.
    pub async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Renamed {
        let Err(error) = timed(self.client.rename(&self.absolute(from), &self.absolute(to), overwrite)).await else {
            return Renamed::Done;
        };
        match self.failure("write", to, &error) {
            _ if matches!(error, HdfsError::AlreadyExists(_)) => Renamed::Taken,
            failure if failure.kind == FailureKind::Denied => Renamed::Refused(failure),
            failure => Renamed::InDoubt(failure),
        }
    }
}

/// The client would wait for a frozen name node for ever.
pub(super) async fn timed<T>(call: impl Future<Output = hdfs_native::Result<T>>) -> hdfs_native::Result<T> {
    let silence = || io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {} seconds", TIMEOUT.as_secs()));
    tokio::time::timeout(TIMEOUT, call).await.unwrap_or_else(|_| Err(silence().into()))
}

fn is_one_of(error: &HdfsError, exceptions: &[&str]) -> bool {
    let (HdfsError::RPCError(class, _) | HdfsError::FatalRPCError(class, _)) = error else { return false };
    exceptions.iter().any(|name| class.ends_with(name))
}

/// A path that leads through a file is reported as a matter of access.
fn is_missing(error: &HdfsError) -> bool {
    matches!(error, HdfsError::FileNotFound(_))
        || is_one_of(error, &["FileNotFoundException", "ParentNotDirectoryException"])
        || is_one_of(error, &["AccessControlException"]) && error.to_string().contains("is not a directory")
}

fn object_info(path: &str, found: &FileStatus) -> ObjectInfo {
    ObjectInfo { path: path.to_owned(), size: found.length as u64, modified: found.modification_time as i64 }
}
