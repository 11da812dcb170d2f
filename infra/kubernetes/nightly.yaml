# The job tests the code in the image, which it uploads to the cluster. Push the image from main each day.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: aerograsp-nightly
spec:
  schedule: 17 2 * * *
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      activeDeadlineSeconds: 14400
      backoffLimit: 2
      podFailurePolicy:
        rules:
          # A regression or bad input would only repeat, so only infrastructure errors are retried.
          - action: FailJob
            onExitCodes: {operator: In, values: [1, 2]}
      template:
        metadata:
          labels: {app.kubernetes.io/name: aerograsp-nightly}
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: 90
          securityContext: {runAsNonRoot: true}
          containers:
            - name: nightly
              image: YOUR-REGISTRY/aerograsp
              imagePullPolicy: Always
              command: [aerograsp, nightly, storage=$(STORAGE)]
              envFrom:
                - configMapRef: {name: aerograsp}
              env:
                - {name: RAY_ADDRESS, value: "http://aerograsp-head-svc:8265"}
                - name: RAY_AUTH_TOKEN
                  valueFrom:
                    secretKeyRef: {name: aerograsp-ray, key: auth_token}
              resources:
                limits: {cpu: 500m, memory: 2Gi}
