# This needs KubeRay 1.6 or later. docs/cluster.md shows how to create the two secrets that it names.
apiVersion: v1
kind: ConfigMap
metadata:
  name: aerograsp
data:
  MLFLOW_TRACKING_URI: http://mlflow:5000
  AEROGRASP_AUTOSCALE: 12x8  # This is maxReplicas x the cores of each worker.
  STORAGE: s3://YOUR-BUCKET/aerograsp
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: aerograsp
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token, secretName: aerograsp-ray}
  enableInTreeAutoscaling: true
  headGroupSpec:
    # Drivers run here, so keep this pod off the pre-emptible nodes.
    serviceType: ClusterIP
    rayStartParams: {num-cpus: "0"}
    template:
      spec:
        securityContext: &user {runAsNonRoot: true}
        containers:
          - name: ray
            image: YOUR-REGISTRY/aerograsp
            envFrom: &addresses
              - configMapRef: {name: aerograsp}
              - secretRef: {name: aerograsp-s3, optional: true}  # A pod with an IAM role needs no secret.
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
            resources:
              limits: {cpu: "2", memory: 8Gi}
  workerGroupSpecs:
    - groupName: workers
      minReplicas: 0
      maxReplicas: 12
      rayStartParams: {}
      template:
        spec:
          securityContext: *user
          containers:
            - name: ray
              image: YOUR-REGISTRY/aerograsp
              envFrom: *addresses
              resources:
                limits: {cpu: "8", memory: 20Gi}
---
# Learners exchange gradients with no token, so only the cluster's own pods may reach its ports.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: aerograsp
spec:
  podSelector: &cluster
    matchLabels: {ray.io/cluster: aerograsp}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *cluster
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: aerograsp-nightly}
      ports:
        - port: 8265
