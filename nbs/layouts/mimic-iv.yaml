# MIMIC-IV
stays:
  file: icu/icustays
  id: stay_id
  admission: hadm_id
  patient: subject_id
  start: intime
  end: outtime
  age: anchor_age
  age_year: anchor_year
  join:
    - {file: hosp/patients, key: subject_id}
    - {file: hosp/admissions, key: hadm_id}
outcomes:
  died:
    hospital_expire_flag: 1
    discharge_location: [DEAD/EXPIRED, DIED]
  death: deathtime
  discharge: dischtime
  location: discharge_location
diagnoses: {file: hosp/diagnoses_icd, admission: hadm_id, code: icd_code, version: icd_version}
events:
  labevents:
    file: hosp/labevents
    patient: subject_id  # hadm_id is often empty
    time: charttime
    recorded: storetime
    item: itemid
    value: [valuenum, value]
    columns: [itemid, value, valuenum, valueuom, ref_range_lower, ref_range_upper, flag, priority,
              comments]
    lookup:
      itemid: {file: hosp/d_labitems, key: itemid, label: label}
  prescriptions:
    file: hosp/prescriptions
    admission: hadm_id
    time: starttime
    item: drug
    value: dose_val_rx
    columns: [drug_type, drug, prod_strength, form_rx, dose_val_rx, dose_unit_rx, form_val_disp,
              form_unit_disp, doses_per_24_hrs, route]
  inputevents:
    file: icu/inputevents
    stay: stay_id
    time: starttime
    recorded: storetime
    item: itemid
    value: [rate, amount]
    columns: [itemid, amount, amountuom, rate, rateuom, ordercategoryname,
              secondaryordercategoryname, ordercomponenttypedescription,
              ordercategorydescription, patientweight]
    lookup:
      itemid: {file: icu/d_items, key: itemid, label: label}
    known_at: {amount: endtime, amountuom: endtime}  # the total given by then
    drop: {statusdescription: Rewritten}
    drop_unless: {cancelreason: 0}
    optional: cancelreason  # not in every version
decimal: "."  # a dose such as 5,000 is text
