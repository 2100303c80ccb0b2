import { invalid } from "../errors.js";

/** Named as the usual environment variables, so that `process.env` or a Worker's `env` will do. */
export interface S3Settings {
  AWS_ACCESS_KEY_ID?: string | undefined;
  AWS_SECRET_ACCESS_KEY?: string | undefined;
  AWS_SESSION_TOKEN?: string | undefined;
  /** The default is `AWS_DEFAULT_REGION`, and then `us-east-1`. */
  AWS_REGION?: string | undefined;
  AWS_DEFAULT_REGION?: string | undefined;
  /** The default is Amazon's. Any other is addressed as `<endpoint>/<bucket>/<key>`. */
  AWS_ENDPOINT_URL?: string | undefined;
  /** It beats `AWS_ENDPOINT_URL`. */
  AWS_ENDPOINT_URL_S3?: string | undefined;
  /** `true` permits an endpoint without TLS. */
  AWS_ALLOW_HTTP?: string | undefined;
  /** `etag` vouches that the endpoint honours `If-None-Match: *`, which saves testing it. */
  AWS_CONDITIONAL_PUT?: string | undefined;
  /** `AES256`, `aws:kms` or `aws:kms:dsse`. */
  AWS_SERVER_SIDE_ENCRYPTION?: string | undefined;
  AWS_SSE_KMS_KEY_ID?: string | undefined;
  /** `true` or `false`. */
  AWS_SSE_BUCKET_KEY_ENABLED?: string | undefined;
}

/** Paimon's and Hadoop's names, and what only the command can do. */
const UNSUPPORTED = /^((hadoop\.)?(fs\.)?s3a?\.|aws_assume_role_)/i;
/** The command takes these in any spelling. */
const ENCRYPTION = /^(aws.)?(server.side.encryption|sse.(kms|customer).key.*)$/i;
const ENDPOINT = /^aws.endpoint(.url(.s3)?)?$/i;

/** Other names are ignored, since an environment has many. These would leave data unencrypted, or elsewhere. */
export function refuseUnread(settings: S3Settings): void {
  for (const [name, value] of Object.entries(settings)) {
    const isRead = name === "AWS_SERVER_SIDE_ENCRYPTION" || name === "AWS_SSE_KMS_KEY_ID";
    const isMisspelled = (ENCRYPTION.test(name) && !isRead) || (ENDPOINT.test(name) && !endpointOf(settings));
    if (value && (UNSUPPORTED.test(name) || isMisspelled)) {
      throw invalid(`S3 has no setting ${name} here; see those of S3Settings, such as AWS_SERVER_SIDE_ENCRYPTION`);
    }
  }
}

export function endpointOf(settings: S3Settings): string | undefined {
  return settings.AWS_ENDPOINT_URL_S3 || settings.AWS_ENDPOINT_URL;
}

/** The headers of a request that makes an object. S3 refuses them on any other. */
export function encryptionHeaders(settings: S3Settings): Record<string, string> {
  const { AWS_SERVER_SIDE_ENCRYPTION: method, AWS_SSE_KMS_KEY_ID: key, AWS_SSE_BUCKET_KEY_ENABLED: shared } = settings;
  if (!/^(AES256|aws:kms(:dsse)?)?$/.test(method ?? "")) {
    throw invalid("AWS_SERVER_SIDE_ENCRYPTION must be AES256, aws:kms or aws:kms:dsse");
  }
  if (key && !(method?.startsWith("aws:kms") && /^[!-~]+$/.test(key))) {
    throw invalid("AWS_SSE_KMS_KEY_ID must name a key, and needs AWS_SERVER_SIDE_ENCRYPTION=aws:kms");
  }
  if (!/^(true|false)?$/i.test(shared ?? "")) throw invalid("AWS_SSE_BUCKET_KEY_ENABLED must be true or false");
  if (!method) return {};
  const name = "x-amz-server-side-encryption";
  return {
    [name]: method,
    ...(key && { [`${name}-aws-kms-key-id`]: key }),
    ...(shared && { [`${name}-bucket-key-enabled`]: shared.toLowerCase() }),
  };
}
