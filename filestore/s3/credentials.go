package s3

import (
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/zero/zero/filestore/internal/driver"
)

const roleTimeout = 10 * time.Second

// awsChain returns the keys of the process environment if it has any, or else
// those of its role. minio-go's own chain would go on unsigned after a failure.
func awsChain(region string) *credentials.Credentials {
	if keys, err := new(credentials.EnvAWS).RetrieveWithCredContext(nil); err == nil && keys.SignerType.IsV4() {
		return credentials.NewStaticV4(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken)
	}
	transport := &http.Transport{Proxy: proxyForTLS, DisableKeepAlives: true}
	return credentials.New(role{&credentials.IAM{Region: region, Client: &http.Client{Transport: transport, Timeout: roleTimeout}}})
}

// A role is a web identity, a container's role or an instance's.
type role struct{ *credentials.IAM }

func (r role) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	keys, err := r.IAM.RetrieveWithCredContext(cc)
	if err != nil {
		return keys, &driver.UnavailableError{Cause: "getting the credentials of the AWS role: " + strings.TrimSpace(withoutURL(err))}
	}
	return keys, nil
}
