id: controller-uses-repository
language: java
severity: error
message: A controller uses a repository. Go through a service.
files: ["**/*Controller.java"]
rule:
  kind: field_declaration
  has: { field: type, regex: Repository$ }
---
id: service-knows-the-web
language: java
severity: error
message: A service imports the web layer. Keep HTTP in the controller.
files: ["**/*Service.java"]
rule:
  kind: import_declaration
  regex: org\.springframework\.(web|http)\.
---
id: field-injection
language: java
severity: warning
message: Take this dependency in the constructor.
rule:
  kind: field_declaration
  has: { kind: modifiers, regex: "@Autowired" }
