# A Java and Spring project, with its layering checked by ast-grep.
setup: ./gradlew --no-daemon --continue test || true   # fetches what the tests need
checks:
  - name: tests
    run: ./gradlew --no-daemon --offline --no-build-cache --continue cleanTest test
    junit: "**/build/test-results/**/*.xml"
  - name: layering
    run: ast-grep scan --format sarif > layering.sarif
    sarif: layering.sarif
protect: [sgconfig.yml, /rules, "*.gradle", "*.gradle.kts", gradlew, /gradle]
