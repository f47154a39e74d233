// The pages of models, detections and experiments.
import { keepInStep } from "../detectors/forms";

document.querySelectorAll<HTMLFormElement>("main > form").forEach(keepInStep);
