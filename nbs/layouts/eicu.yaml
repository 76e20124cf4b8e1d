# eICU Collaborative Research Database 2.0. Times are minutes since ICU admission.
stays:
  file: patient
  id: patientunitstayid
  admission: patienthealthsystemstayid
  patient: uniquepid
  site: hospitalid
  end: unitdischargeoffset
  order: unitvisitnumber
  age: age
  facts:
    age: age
    sex: gender
    unit type: unittype
    admission source: unitadmitsource
    weight: admissionweight
    height: admissionheight
  keep: {age: age, sex: gender, ethnicity: ethnicity}
  optional: [gender, unittype, unitadmitsource, admissionweight, admissionheight, ethnicity]
outcomes:
  died:
    hospitaldischargestatus: Expired
    hospitaldischargelocation: Death
  died_in_icu:
    unitdischargestatus: Expired
  status: hospitaldischargestatus
  discharge: hospitaldischargeoffset
  location: hospitaldischargelocation
diagnoses: {file: diagnosis, stay: patientunitstayid, code: icd9code, version: mixed}
events:
  lab:
    file: lab
    stay: patientunitstayid
    minutes: labresultoffset
    recorded: labresultrevisedoffset
    item: labname
    value: [labresult, labresulttext]
    unit: labmeasurenamesystem
    columns: [labname, labresult, labresulttext, labmeasurenamesystem, labmeasurenameinterface]
  medication:
    file: medication
    stay: patientunitstayid
    minutes: drugstartoffset
    recorded: drugorderoffset
    item: [drugname, drughiclseqno]
    value: dosage
    columns: [drugname, drughiclseqno, dosage, routeadmin, frequency, loadingdose, prn,
              drugivadmixture]
    stands_in_for: {drughiclseqno: drugname}  # a drug code, written only when the name is missing
    drop: {drugordercancelled: "Yes"}
  infusiondrug:
    file: infusiondrug
    stay: patientunitstayid
    minutes: infusionoffset
    item: drugname
    value: drugrate
    columns: [drugname, drugrate, infusionrate, drugamount, volumeoffluid, patientweight]
  vitalPeriodic:
    file: vitalPeriodic
    stay: patientunitstayid
    minutes: observationoffset
    wide: [temperature, sao2, heartrate, respiration, cvp, etco2, systemicsystolic,
           systemicdiastolic, systemicmean, pasystolic, padiastolic, pamean, st1, st2, st3, icp]
  vitalAperiodic:
    file: vitalAperiodic
    stay: patientunitstayid
    minutes: observationoffset
    wide: [noninvasivesystolic, noninvasivediastolic, noninvasivemean, paop, cardiacoutput,
           cardiacinput, svr, svri, pvr, pvri]
  nurseCharting:
    file: nurseCharting
    stay: patientunitstayid
    minutes: nursingchartoffset
    recorded: nursingchartentryoffset
    item: nursingchartcelltypevalname
    specimen: nursingchartcelltypevallabel  # many items are called "Value", and differ only here
    value: nursingchartvalue
    columns: [nursingchartcelltypevallabel, nursingchartcelltypevalname, nursingchartvalue]
  respiratoryCharting:
    file: respiratoryCharting
    stay: patientunitstayid
    minutes: respchartoffset
    recorded: respchartentryoffset
    item: respchartvaluelabel
    value: respchartvalue
    columns: [respchartvaluelabel, respchartvalue]
  intakeOutput:  # without the running totals, which may include later entries
    file: intakeOutput
    stay: patientunitstayid
    minutes: intakeoutputoffset
    recorded: intakeoutputentryoffset
    item: celllabel
    value: cellvaluenumeric
    columns: [celllabel, cellvaluenumeric]
  treatment:  # without activeupondischarge, which is hindsight
    file: treatment
    stay: patientunitstayid
    minutes: treatmentoffset
    item: treatmentstring
    columns: treatmentstring
paper: [lab, medication, infusiondrug]
decimal: "."  # a dose such as 5,000 is text
