apiVersion: apps/v1
kind: Deployment
metadata:
  name: example-client
spec:
  replicas: 3
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: example-client
  template:
    metadata:
      labels:
        app.kubernetes.io/name: example-client
    spec:
      # More than the delay (5), the drain (30), cancelled handlers (1),
      # the shutdown hooks (as long as the drain, 30) and the last spans (2).
      terminationGracePeriodSeconds: 80
      # Kubernetes would turn a Service named "metrics" into METRICS_PORT=tcp://…,
      # and likewise "http" and "redis".
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: app
          image: example-client:1.0.0
          ports:
            - name: http
              containerPort: 8080
            - name: metrics
              containerPort: 2121
          env:
            - name: HTTP_PORT
              value: "8080"
            # A port that the Service leaves out, so /metrics is not public.
            - name: METRICS_PORT
              value: "2121"
            # Requests keep coming until every node has heard that the pod is leaving.
            - name: SHUTDOWN_DELAY_MS
              value: "5000"
            - name: SHUTDOWN_DRAIN_TIMEOUT_MS
              value: "30000"
            - name: GOMEMLIMIT
              value: 200MiB
          envFrom:
            # SERVICE_URL and the SERVICE_AUTH_SERVICE_* credentials.
            - secretRef:
                name: example-client
                optional: true
          startupProbe:
            httpGet:
              path: /.well-known/startup
              port: http
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: /.well-known/live
              port: http
            periodSeconds: 10
            timeoutSeconds: 2
          readinessProbe:
            httpGet:
              path: /.well-known/health
              port: http
            periodSeconds: 5
            timeoutSeconds: 2
            failureThreshold: 2
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
            limits:
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # Large uploads spill here.
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 256Mi
