# Required: the image built from deploy/Dockerfile, with its tag.
image: ""
imagePullSecrets: []

# With job.data set, the release is a DaskJob that runs `daskclust fit DATA -k K --out OUT ARGS...`.
# Without it, the release is a DaskCluster that stays up.
job:
  data: ""
  out: ""
  k: ""
  args: []
  cpus: 2  # It solves the samples.
  memoryMiB: 4096

workers:
  replicas: 4
  threads: 4  # Also the CPU request and limit.
  memoryMiB: 4096  # The request and limit. Dask is told 95% of it, so that it acts before the kernel does.
  nodeSelector: {}
  tolerations: []

autoscaler:
  enabled: false
  minimum: 1
  maximum: 16

scheduler:
  cpus: 1
  memoryMiB: 2048
  host: 0.0.0.0  # Within its pod. The NetworkPolicy says who may connect.
  port: 8786
  dashboardPort: 8787
  allowedFailures: 10  # Workers that may die while they hold one task.

# For the scheduler and the runner. Keep these two off spot nodes.
nodeSelector: {}
tolerations: []

s3:
  secretName: ""  # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Leave it empty for workload identity.
  endpoint: ""
  region: ""
serviceAccountName: ""
env: {}

networkPolicy:
  enabled: true
  operatorNamespace: dask-operator
  # Pods of this namespace with these labels may use a standing cluster.
  clientLabels:
    daskclust/client: "true"
