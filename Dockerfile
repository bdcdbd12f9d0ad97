FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /flotilla ./cmd/flotilla

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /flotilla /flotilla
USER 65532
ENTRYPOINT ["/flotilla"]
