package v1

import (
	"context"
	"errors"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "lab.example/notices/api/v1"
)

// +kubebuilder:webhook:path=/mutate-hunt-lab-example-v1-notice,mutating=true,failurePolicy=fail,sideEffects=None,groups=hunt.lab.example,resources=notices,verbs=create;update,versions=v1,name=default.notices.lab.example,admissionReviewVersions=v1
// +kubebuilder:webhook:path=/validate-hunt-lab-example-v1-notice,mutating=false,failurePolicy=fail,sideEffects=None,groups=hunt.lab.example,resources=notices,verbs=create;update,versions=v1,name=validate.notices.lab.example,admissionReviewVersions=v1

type rules struct{}

func SetupNoticeWebhookWithManager(manager ctrl.Manager) error {
	return ctrl.NewWebhookManagedBy(manager, &v1.Notice{}).WithDefaulter(rules{}).WithValidator(rules{}).Complete()
}

func (rules) Default(_ context.Context, notice *v1.Notice) error {
	if notice.Spec.Copies == nil {
		notice.Spec.Copies = new(1)
	}
	return nil
}

func (rules) ValidateCreate(_ context.Context, notice *v1.Notice) (admission.Warnings, error) {
	if notice.Spec.Text == "" {
		return nil, errors.New("a notice must say something")
	}
	return nil, nil
}

func (r rules) ValidateUpdate(ctx context.Context, old, notice *v1.Notice) (admission.Warnings, error) {
	if old.Spec.Audience != notice.Spec.Audience {
		return nil, errors.New("the audience cannot change")
	}
	return r.ValidateCreate(ctx, notice)
}

func (rules) ValidateDelete(context.Context, *v1.Notice) (admission.Warnings, error) {
	return nil, nil
}
