# While this is true, nothing is removed. The log and the metrics show what would be.
dryRun: true

image:
  repository: localhost/sandbox-gc
  # By default, the chart's appVersion.
  tag: ""
imagePullSecrets: []

# The root of the kubelet layout. It takes any setting of a [[root]], such as unmount-csi.
kubelet:
  # kubelet's --root-dir. k3s has this one, k0s has /var/lib/k0s/kubelet,
  # and MicroK8s has /var/snap/microk8s/common/var/lib/kubelet.
  path: /var/lib/kubelet
  older-than: 1h

# Further roots. Each must be a directory on every node.
#   - {path: /scratch, older-than: 7d, exclude: ["**/*.ckpt"]}
roots: []

# Settings for the top of the configuration, such as interval or partial-view.
settings: {}

tolerations:
  - operator: Exists
nodeSelector:
  kubernetes.io/os: linux
resources:
  requests: {cpu: 10m, memory: 128Mi}
  limits: {memory: 512Mi}
# The JVM does not look at the container's limit. Keep its heap at half of that.
javaOptions: -Xmx256m

# Both need the Prometheus Operator. Its selectors often ask for a label.
podMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
