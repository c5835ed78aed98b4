apiVersion: example.com/v1
kind: Kiln
metadata:
  name: north
  namespace: pottery
spec:
  burners: 2
  temperature: 900
  template:
    spec:
      serviceAccountName: potter
      containers:
        - name: burner
          resources:
            requests:
              cpu: 250m
status:
  lit: 2
  note: glazing
