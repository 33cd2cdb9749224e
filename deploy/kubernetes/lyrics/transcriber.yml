# Transcribes what the indexer has added, with an image built with EXTRAS=lyrics. A run that is
# stopped loses only its last seconds. It fetches the model once, into the claim below; mount that
# claim at /models in the service too, if that is to transcribe queries.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: coversieve-models
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 2Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: coversieve-transcriber
spec:
  schedule: "0 5 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      # Status 3 means that files were left out. No retry mends that.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {operator: In, values: [2, 3]}
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: transcriber
              image: coversieve:0.3.0-lyrics
              args: [transcribe, --jobs, "4"]
              resources:
                requests: {cpu: "4", memory: 4Gi}
                limits: {memory: 6Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: catalog, mountPath: /catalog}
                - {name: music, mountPath: /music, readOnly: true}
                - {name: models, mountPath: /models}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: catalog
              persistentVolumeClaim: {claimName: coversieve-catalog}
            - name: music
              persistentVolumeClaim: {claimName: music, readOnly: true}
            - name: models
              persistentVolumeClaim: {claimName: coversieve-models}
            - name: tmp
              emptyDir: {}
