package route53

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/route53/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/provider"
)

// throttlePause lets both of the account's token buckets refill a little.
const throttlePause = time.Second

// stalePhrases are how Route 53 says that the zone has changed since it was read. It has no error code for that.
var stalePhrases = []string{
	"but it already exists",
	"but it was not found",
	"do not match the current values",
	"conflicting RRSet of type CNAME",
	"conflicts with other records",
}

// classify turns an SDK error into one of the errors of provider.Zone. It leaves out the
// request id, which would make each repeat of a failure a new event.
func classify(err error) error {
	if err == nil {
		return nil
	}
	if batch, ok := errors.AsType[*types.InvalidChangeBatch](err); ok {
		text := strings.Join(batch.Messages, "; ")
		if text == "" {
			text = batch.ErrorMessage()
		}
		if slices.ContainsFunc(stalePhrases, func(phrase string) bool { return strings.Contains(text, phrase) }) {
			return fmt.Errorf("%w: %.300s", provider.ErrStale, text)
		}
		return provider.Refused("Route 53 refuses it: %.300s", text)
	}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return classifyCode(api)
	}
	// The SDK has no type for an empty credential chain.
	if strings.Contains(err.Error(), "get identity:") {
		return fault.TryAgain(provider.ReasonAccessDenied, "found no AWS credentials; give an access key, or a role for the pod: %w", fault.WithoutURL(err))
	}
	if send, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		return fmt.Errorf("cannot reach Route 53: %w", fault.WithoutURL(send.Err))
	}
	return err
}

// classifyWrite takes a denied write for a refusal, since an IAM policy may allow some names and types and not others.
func classifyWrite(err error) error {
	if api, ok := errors.AsType[smithy.APIError](err); ok && api.ErrorCode() == "AccessDenied" && strings.Contains(api.ErrorMessage(), "ChangeResourceRecordSets") {
		return provider.Refused("%v", classifyCode(api))
	}
	return classify(err)
}

func classifyCode(api smithy.APIError) error {
	// The later lines of a signature error repeat the request, session token included.
	message, _, _ := strings.Cut(api.ErrorMessage(), "\n")
	text := fmt.Sprintf("AWS answered %s: %.300s", api.ErrorCode(), message)
	switch api.ErrorCode() {
	case "Throttling", "ThrottlingException", "PriorRequestNotComplete":
		return fault.WaitUntil(time.Now().Add(throttlePause), provider.ReasonRateLimited, "%s", text)
	case "AccessDenied", "AccessDeniedException", "InvalidClientTokenId", "SignatureDoesNotMatch", "IncompleteSignature",
		"MissingAuthenticationToken", "ExpiredToken", "ExpiredTokenException", "InvalidIdentityToken":
		return fault.NeedsPerson(provider.ReasonAccessDenied, "%s; check the credentials and their IAM policy", text)
	case "NoSuchHostedZone":
		return fault.NeedsPerson(provider.ReasonAccessDenied, "%s; check the zone id", text)
	case "InvalidInput", "NoSuchHealthCheck":
		return provider.Refused("%s", text)
	}
	return errors.New(text)
}
