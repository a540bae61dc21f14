--  Turns faults in the first instructions of small functions into exceptions.
with Ada.Text_IO;

procedure Faults is
   type Pointer is access Integer;

   function Divide (A, B : Integer) return Integer with No_Inline;
   function Divide (A, B : Integer) return Integer is
      pragma Suppress (All_Checks);
   begin
      return A / B;
   end Divide;

   function Add (A, B : Pointer) return Integer with No_Inline;
   function Add (A, B : Pointer) return Integer is
      pragma Suppress (All_Checks);
   begin
      return A.all + B.all;
   end Add;

   Zero : Integer := 0 with Volatile;
   Nothing : Pointer := null with Volatile;
begin
   for Round in 1 .. 3 loop
      begin
         Ada.Text_IO.Put_Line (Integer'Image (Divide (Round, Zero)));
      exception
         when others => Ada.Text_IO.Put_Line ("division");
      end;
      begin
         Ada.Text_IO.Put_Line (Integer'Image (Add (new Integer'(Round), Nothing)));
      exception
         when others => Ada.Text_IO.Put_Line ("access");
      end;
   end loop;
end Faults;
