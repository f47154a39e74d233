// The list of cases.
import { sendTickedRows } from "../slides/page";

sendTickedRows();
