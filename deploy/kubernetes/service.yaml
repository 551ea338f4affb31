apiVersion: v1
kind: Service
metadata:
  name: example-client
spec:
  selector:
    app.kubernetes.io/name: example-client
  ports:
    - name: http
      port: 80
      targetPort: http
