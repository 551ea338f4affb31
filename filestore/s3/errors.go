package s3

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/zero/zero/filestore/internal/driver"
)

// translate turns an error of minio-go into the store's. It drops URLs and the
// server's messages, which may quote a name or an access key.
func translate(ctx context.Context, err error) error {
	if err == nil || driver.IsUnavailable(err) {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return untrusted
	}
	response, ok := errors.AsType[minio.ErrorResponse](err)
	if !ok {
		return &driver.UnavailableError{Cause: withoutURL(err)}
	}
	answer := fmt.Sprintf("S3 answered %d %.40s", response.StatusCode, response.Code)
	switch status := response.StatusCode; {
	case response.Code == minio.NoSuchKey:
		return driver.ErrNotExist
	case response.Code == minio.NoSuchBucket:
		return errors.New("the bucket that S3_BUCKET names does not exist: " + answer)
	case status == http.StatusPreconditionFailed:
		return driver.ErrChanged
	case response.Code == "XMinioParentIsObject", response.Code == "XMinioObjectExistsAsDirectory":
		return driver.ErrConflict
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return errors.New("check S3_ACCESS_KEY, S3_SECRET_KEY and their permissions: " + answer)
	case status == http.StatusMovedPermanently, response.Code == minio.AuthorizationHeaderMalformed:
		return errors.New("check S3_REGION and S3_ENDPOINT: " + answer)
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests,
		status == http.StatusOK, response.Code == "RequestTimeout": // completing an upload can fail after its 200
		return &driver.UnavailableError{Cause: answer}
	}
	return errors.New(answer)
}

func withoutURL(err error) string {
	request, ok := errors.AsType[*url.Error](err)
	if !ok {
		return err.Error()
	}
	return strings.ReplaceAll(request.Err.Error(), request.URL, "") // minio-go repeats it after an EOF
}
