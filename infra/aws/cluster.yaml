# Fill in each YOUR-..., then run `ray up` on this file from inside the VPC: the nodes get no public address.
cluster_name: aerograsp
auth_mode: token  # `ray up` sends your token to the nodes
max_workers: 12
idle_timeout_minutes: 5

provider:
  type: aws
  region: YOUR-REGION
  use_internal_ips: true
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: YOUR-REGISTRY/aerograsp
  container_name: aerograsp
  run_options:
    - --user=root  # the launcher copies its files into the container as root
    - --env=MLFLOW_TRACKING_URI=http://YOUR-MLFLOW:5000
    - --env=AEROGRASP_AUTOSCALE=12x8  # This is max_workers x the cores of each worker.

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config: &node
      InstanceType: m7a.large
      ImageId: YOUR-AMI-WITH-DOCKER
      SubnetIds: [YOUR-PRIVATE-SUBNET]
      # Allow all ports within the group, and SSH from your network. Ray's own group would open SSH to all.
      SecurityGroupIds: [YOUR-SECURITY-GROUP]
      # The profile gives access to the bucket, so no keys are needed. The head's must also let it start nodes.
      IamInstanceProfile: {Name: YOUR-HEAD-PROFILE}
      MetadataOptions: {HttpTokens: required}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 100, Encrypted: true}
  worker:
    min_workers: 0
    resources: {CPU: 8}
    node_config:
      <<: *node
      InstanceType: m7a.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: YOUR-WORKER-PROFILE}

# Each node runs this before it pulls the image. The AMI needs the AWS CLI, and each profile must read ECR.
initialization_commands:
  - aws ecr get-login-password --region YOUR-REGION | docker login --username AWS --password-stdin YOUR-REGISTRY

# The image has every dependency, and Ray's default commands would install more.
setup_commands: []
head_setup_commands: []

head_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
