# Brings the catalog up to date each night, from a claim named music. To run it now:
#   kubectl create job first-index --from=cronjob/coversieve-indexer
apiVersion: batch/v1
kind: CronJob
metadata:
  name: coversieve-indexer
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      # Status 3 means that some files were left out. A retry would leave them out again.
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
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: indexer
              image: coversieve:0.2.0
              args: [index, /music, --sync, --jobs, "4"]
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
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: catalog
              persistentVolumeClaim: {claimName: coversieve-catalog}
            - name: music
              persistentVolumeClaim: {claimName: music, readOnly: true}
            - name: tmp
              emptyDir: {}
